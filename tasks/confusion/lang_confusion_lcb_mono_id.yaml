task: lang_confusion_lcb_mono_id
class: !function harness_ext.tasks.lang_confusion_lcb_mono_id
