task: lang_confusion_lcb_cross_it
class: !function harness_ext.tasks.confusion.confusion.Lcb
