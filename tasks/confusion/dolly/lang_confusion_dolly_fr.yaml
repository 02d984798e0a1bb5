task: lang_confusion_dolly_fr
class: !function harness_ext.tasks.confusion.confusion.Dolly
