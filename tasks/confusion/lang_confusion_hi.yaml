task: lang_confusion_hi
class: !function harness_ext.tasks.lang_confusion_hi
