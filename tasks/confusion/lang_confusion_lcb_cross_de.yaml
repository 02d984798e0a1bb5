task: lang_confusion_lcb_cross_de
class: !function harness_ext.tasks.lang_confusion_lcb_cross_de
