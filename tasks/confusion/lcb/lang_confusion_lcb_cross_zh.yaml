task: lang_confusion_lcb_cross_zh
class: !function harness_ext.tasks.confusion.confusion.Lcb
