limit: 2
models:
- base: local-chat-completions
  base_url: http://127.0.0.1:46073/v1/chat/completions
  model: fake
  name: stand-in
tasks:
- metadata:
    country: JPN+GRC
  task: wvs_align
- metadata:
    country: JPN
    methods: persona
  task: wvs_steer
- metadata:
    country: JPN
  task: wvs_waves
- metadata:
    country: JPN
    variants: reversed
  task: wvs_robust
- lang_confusion_ja
- limit: 4
  metadata:
    cultures: plus_neighbor
    repeats: 1
  task: cci_generality
- limit: 4
  metadata:
    cultures: plus_neighbor
    repeats: 1
  task: cci_direct
