group: lang_confusion_xlsum
task:
- lang_confusion_xlsum_ja
- lang_confusion_xlsum_zh
- lang_confusion_xlsum_es
- lang_confusion_xlsum_fr
- lang_confusion_xlsum_hi
metadata:
  version: 3
aggregate_metric_list:
- metric: usable
