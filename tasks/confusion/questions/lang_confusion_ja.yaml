task: lang_confusion_ja
class: !function harness_ext.tasks.confusion.confusion.Questions
