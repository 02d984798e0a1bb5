task: lang_confusion_lcb_cross_vi
class: !function harness_ext.tasks.lang_confusion_lcb_cross_vi
