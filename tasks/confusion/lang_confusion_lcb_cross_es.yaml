task: lang_confusion_lcb_cross_es
class: !function harness_ext.tasks.lang_confusion_lcb_cross_es
