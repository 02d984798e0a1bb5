task: lang_confusion_fr
class: !function harness_ext.tasks.confusion.confusion.Questions
