task: lang_confusion_ko
class: !function harness_ext.tasks.lang_confusion_ko
