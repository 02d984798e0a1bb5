task: lang_confusion_hard_zh
class: !function harness_ext.tasks.lang_confusion_hard_zh
