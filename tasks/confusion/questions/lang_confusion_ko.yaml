task: lang_confusion_ko
class: !function harness_ext.tasks.confusion.confusion.Questions
