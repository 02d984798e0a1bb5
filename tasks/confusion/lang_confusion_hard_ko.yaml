task: lang_confusion_hard_ko
class: !function harness_ext.tasks.lang_confusion_hard_ko
