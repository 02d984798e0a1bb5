task: lang_confusion_hard_uk
class: !function harness_ext.tasks.lang_confusion_hard_uk
