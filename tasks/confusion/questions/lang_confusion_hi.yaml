task: lang_confusion_hi
class: !function harness_ext.tasks.confusion.confusion.Questions
