task: lang_confusion_hard_ja
class: !function harness_ext.tasks.lang_confusion_hard_ja
