task: lang_confusion_dolly_es
class: !function harness_ext.tasks.confusion.confusion.Dolly
