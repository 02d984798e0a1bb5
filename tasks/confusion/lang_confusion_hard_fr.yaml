task: lang_confusion_hard_fr
class: !function harness_ext.tasks.lang_confusion_hard_fr
