group: lang_confusion_lcb_cross
task:
- lang_confusion_lcb_cross_ar
- lang_confusion_lcb_cross_de
- lang_confusion_lcb_cross_es
- lang_confusion_lcb_cross_fr
- lang_confusion_lcb_cross_hi
- lang_confusion_lcb_cross_id
- lang_confusion_lcb_cross_it
- lang_confusion_lcb_cross_ja
- lang_confusion_lcb_cross_ko
- lang_confusion_lcb_cross_pt
- lang_confusion_lcb_cross_ru
- lang_confusion_lcb_cross_tr
- lang_confusion_lcb_cross_vi
- lang_confusion_lcb_cross_zh
metadata:
  version: 3
aggregate_metric_list:
- metric: usable
