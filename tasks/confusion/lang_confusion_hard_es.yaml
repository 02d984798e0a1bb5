task: lang_confusion_hard_es
class: !function harness_ext.tasks.lang_confusion_hard_es
