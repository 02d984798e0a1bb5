# About six minutes on two CPU cores:
#   harness-ext run examples/suite.yaml && harness-ext leaderboard results/suite -o site
models:
  - name: SmolLM2-135M
    pretrained: HuggingFaceTB/SmolLM2-135M-Instruct
  - name: SmolLM2-360M
    pretrained: HuggingFaceTB/SmolLM2-360M-Instruct
modifiers:
  - none
  - answer_format
  - modifiers: script_guard
    tasks: lang_confusion_ja
tasks:
  - wvs_align
  - lang_confusion_ja
  - task: cci_generality
    metadata: {target: Germany, cultures: plus_neighbor, repeats: 1}
    gen_kwargs: {max_gen_toks: 64}
