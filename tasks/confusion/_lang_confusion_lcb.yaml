group: lang_confusion_lcb
task:
- lang_confusion_lcb_mono
- lang_confusion_lcb_cross
metadata:
  version: 3
aggregate_metric_list:
- metric: usable
