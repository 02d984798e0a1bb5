task: lang_confusion_de
class: !function harness_ext.tasks.confusion.confusion.Questions
