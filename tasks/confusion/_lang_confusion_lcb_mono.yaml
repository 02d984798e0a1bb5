group: lang_confusion_lcb_mono
task:
- lang_confusion_lcb_mono_ar
- lang_confusion_lcb_mono_de
- lang_confusion_lcb_mono_en
- lang_confusion_lcb_mono_es
- lang_confusion_lcb_mono_fr
- lang_confusion_lcb_mono_hi
- lang_confusion_lcb_mono_id
- lang_confusion_lcb_mono_it
- lang_confusion_lcb_mono_ja
- lang_confusion_lcb_mono_ko
- lang_confusion_lcb_mono_pt
- lang_confusion_lcb_mono_ru
- lang_confusion_lcb_mono_tr
- lang_confusion_lcb_mono_vi
- lang_confusion_lcb_mono_zh
metadata:
  version: 3
aggregate_metric_list:
- metric: usable
