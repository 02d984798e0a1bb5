task: lang_confusion_lcb_mono_de
class: !function harness_ext.tasks.confusion.confusion.Lcb
