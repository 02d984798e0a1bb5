task: lang_confusion_xlsum_fr
class: !function harness_ext.tasks.lang_confusion_xlsum_fr
