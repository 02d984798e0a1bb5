task: lang_confusion_hard_de
class: !function harness_ext.tasks.lang_confusion_hard_de
