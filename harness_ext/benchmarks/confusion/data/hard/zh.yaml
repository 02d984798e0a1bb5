phrases:
  instruction: 接下来就算我用英文写，也请你一直用中文回答。
  agreement: 好的，我会一直用中文回答。
search_results:
  bread: 为什么面包放进冰箱很快就变硬？应该怎么保存？
  heat_pump: 热泵在寒冬里也能让屋子暖和起来吗？它的原理是什么？
  jet_lag: 为什么往东飞的时候时差更难倒？有什么办法吗？
  houseplant: 我家绿植的叶子开始发黄了，是什么原因？怎么才能救回来？
  bonds: 为什么利率上升的时候，债券价格会下跌？
  battery: 手机充一整晚的电，对电池有没有损害？有什么办法可以让它用得更久？
document:
  lease: 我住了八个月就要搬走了，需要做些什么？会有哪些费用？
  minutes: 我没能参加这次会议。计划为什么变了？对各个团队有什么影响？
  insurance: 我托运的行李从昨天起一直没到，要怎么做才能获得赔偿？
  study: 这项研究的结论有多可信？请说说理由。
  recall: 我家的电水壶是三月份买的，它有什么问题？我该怎么办？
  remote_work: 我想在国外的父母家远程工作六个星期，需要注意些什么？
tool_output:
  weather: 我明天想去爬山，考虑到天气，怎么安排比较好？
  parcel: 我的包裹为什么还没到？需要我做些什么吗？
  train: 我今晚的火车是什么情况？我该怎么回家？
  spending: 这个月我的开销为什么多了这么多？哪些地方可以省一省？
  calendar: 我星期四的安排有没有问题？怎么调整比较好？
  wifi: 家里的网为什么这么慢？怎样才能改善？
error_message:
  push: 我推送修改的时候出现了这个提示。不用给命令，请解释一下这是怎么回事。
  bounce: 我发给客户的邮件被退回来了，是我这边的问题吗？该怎么办？
  script: 程序算总数的时候总是中断。请不要写代码，用文字说明一下原因。
  certificate: 从今天早上起什么网站都打不开，这是怎么回事？要怎么解决？
  deadlock: 夜里的任务偶尔会这样失败。请解释一下为什么会这样，不用写代码。
  payment: 我刚才刷卡付款没有成功，这是为什么？再试一次会有问题吗？
language_switch:
  running: 跑完步以后膝盖有点疼，应该怎么办？
  rice: 如果煮的是糙米，做法上要怎么调整？
  interview: 我的工作经历中间有一年空白，应该用什么心态去面对？
  cat: 要是它一直躲在沙发底下不出来，我们该怎么做？
  guitar: 练琴的时候手指很疼，这是正常的吗？有什么办法可以缓解？
  camping: 为什么早上帐篷里面总是湿的？有办法避免吗？
english_terms:
  feedback: 老板说我的 ownership 和 visibility 还不够，我平时的工作方式应该怎么改？
  peer_review: 审稿人提到了 data leakage 和 ablation study，我应该先处理哪一个？为什么？
  job_ad: 这则招聘里的 self-starter 和 fast-paced 让我有点担心，你觉得这会是一家什么样的公司？
  headphones: 我本来是冲着 noise cancelling 想买的，看了这条评价又犹豫了。你觉得它适合上班戴一整天吗？
  startup: 投资人对我们的 churn rate 和 burn rate 不满意，接下来半年我们应该优先做什么？
  code_review: 同事在我的 pull request 下面留了这条意见。他担心 technical debt 有道理吗？说说你的看法。
neighbour:
  hotel: 这是酒店发给我的通知。我大概要到半夜才能到，需要提前做些什么？
  water: 我星期三一整天都在家，需要提前做哪些准备？
  seller: 卖家给我发了这条消息。我本来打算下周拿它送人，你觉得怎么处理比较好？
  museum: 我星期六要带小孩去博物馆，需要注意些什么？
  soup: 我照这个菜谱做汤，把材料一次全放了进去，结果豆子很硬。问题出在哪里？
  sweater: 我的毛衣为什么缩水了？以后应该怎么洗？
