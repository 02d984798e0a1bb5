task: lang_confusion_xlsum_zh
class: !function harness_ext.tasks.lang_confusion_xlsum_zh
