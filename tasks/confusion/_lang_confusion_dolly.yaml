group: lang_confusion_dolly
task:
- lang_confusion_dolly_ja
- lang_confusion_dolly_zh
- lang_confusion_dolly_es
- lang_confusion_dolly_fr
- lang_confusion_dolly_hi
metadata:
  version: 3
aggregate_metric_list:
- metric: usable
