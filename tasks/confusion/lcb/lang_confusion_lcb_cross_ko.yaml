task: lang_confusion_lcb_cross_ko
class: !function harness_ext.tasks.confusion.confusion.Lcb
