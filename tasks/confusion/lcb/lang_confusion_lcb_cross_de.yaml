task: lang_confusion_lcb_cross_de
class: !function harness_ext.tasks.confusion.confusion.Lcb
