task: lang_confusion_dolly_hi
class: !function harness_ext.tasks.confusion.confusion.Dolly
