task: lang_confusion_es
class: !function harness_ext.tasks.confusion.confusion.Questions
