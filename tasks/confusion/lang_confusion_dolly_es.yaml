task: lang_confusion_dolly_es
class: !function harness_ext.tasks.lang_confusion_dolly_es
