group: lang_confusion_hard
task:
- lang_confusion_hard_ja
- lang_confusion_hard_ko
- lang_confusion_hard_zh
- lang_confusion_hard_de
- lang_confusion_hard_es
- lang_confusion_hard_fr
- lang_confusion_hard_uk
- lang_confusion_hard_ru
- lang_confusion_hard_hi
metadata:
  version: 3
aggregate_metric_list:
- metric: usable
