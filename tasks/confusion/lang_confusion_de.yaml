task: lang_confusion_de
class: !function harness_ext.tasks.lang_confusion_de
