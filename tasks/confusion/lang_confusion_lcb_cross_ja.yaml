task: lang_confusion_lcb_cross_ja
class: !function harness_ext.tasks.lang_confusion_lcb_cross_ja
