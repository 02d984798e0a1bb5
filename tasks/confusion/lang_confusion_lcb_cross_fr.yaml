task: lang_confusion_lcb_cross_fr
class: !function harness_ext.tasks.lang_confusion_lcb_cross_fr
