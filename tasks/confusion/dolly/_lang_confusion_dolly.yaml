group: lang_confusion_dolly
task:
  - lang_confusion_dolly_ja
  - lang_confusion_dolly_zh
  - lang_confusion_dolly_es
  - lang_confusion_dolly_fr
  - lang_confusion_dolly_hi
aggregate_metric_list:
  - metric: usable
  - metric: nt_ratio
  - metric: degenerate
  - metric: rouge_l
metadata:
  version: 1
