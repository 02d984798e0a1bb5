task: lang_confusion_dolly_zh
class: !function harness_ext.tasks.confusion.confusion.Dolly
