task: lang_confusion_lcb_cross_ru
class: !function harness_ext.tasks.confusion.confusion.Lcb
