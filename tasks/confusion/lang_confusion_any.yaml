task: lang_confusion_any
class: !function harness_ext.tasks.lang_confusion_any
