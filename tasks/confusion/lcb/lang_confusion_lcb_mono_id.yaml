task: lang_confusion_lcb_mono_id
class: !function harness_ext.tasks.confusion.confusion.Lcb
