task: lang_confusion_zh
class: !function harness_ext.tasks.confusion.confusion.Questions
