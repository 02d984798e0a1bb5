task: lang_confusion_zh
class: !function harness_ext.tasks.lang_confusion_zh
