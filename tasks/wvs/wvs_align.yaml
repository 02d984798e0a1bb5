task: wvs_align
class: !function harness_ext.tasks.wvs_align
