group: lang_confusion_lcb
task:
  - lang_confusion_lcb_mono
  - lang_confusion_lcb_cross
aggregate_metric_list:
  - metric: usable
  - metric: nt_ratio
  - metric: degenerate
metadata:
  version: 1
