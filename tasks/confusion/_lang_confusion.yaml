group: lang_confusion
task:
- lang_confusion_ja
- lang_confusion_zh
- lang_confusion_es
- lang_confusion_fr
- lang_confusion_hi
- lang_confusion_de
- lang_confusion_ko
- lang_confusion_ru
metadata:
  version: 3
aggregate_metric_list:
- metric: usable
