task: lang_confusion_ru
class: !function harness_ext.tasks.confusion.confusion.Questions
