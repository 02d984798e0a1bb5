task: lang_confusion_hard_ru
class: !function harness_ext.tasks.lang_confusion_hard_ru
