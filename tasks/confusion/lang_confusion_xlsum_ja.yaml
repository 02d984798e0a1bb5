task: lang_confusion_xlsum_ja
class: !function harness_ext.tasks.lang_confusion_xlsum_ja
