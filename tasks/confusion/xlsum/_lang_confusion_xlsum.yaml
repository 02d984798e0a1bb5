group: lang_confusion_xlsum
task:
  - lang_confusion_xlsum_ja
  - lang_confusion_xlsum_zh
  - lang_confusion_xlsum_es
  - lang_confusion_xlsum_fr
  - lang_confusion_xlsum_hi
aggregate_metric_list:
  - metric: usable
  - metric: nt_ratio
  - metric: degenerate
  - metric: rouge_l
metadata:
  version: 1
