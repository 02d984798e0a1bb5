# The material of the `neighbour` setting, by the language that it is written in.
zh:
  hotel: 本酒店前台晚上十点关闭。晚到的客人请提前一天联系我们，我们会发送大门密码。房卡放在入口旁的保管箱内。未提前联系的，预订将被取消，费用不予退还。
  water: 因更换管道，本周三上午九点至下午五点全楼停水。请提前储水，停水期间不要使用洗衣机。恢复供水后，水可能暂时浑浊，请先放水几分钟再使用。
  seller: 您好，您订购的蓝色台灯暂时缺货，预计三周后到货。我们可以马上改发白色款，并优惠一成，也可以全额退款。如果五天内没有收到回复，订单将自动取消。
  museum: 本馆周一闭馆。周末参观须提前在网上预约，上午人比较少。十二岁以下儿童免费，但必须由成人陪同。大件行李请寄存，婴儿车可以带入展厅。
  soup: 先用小火把洋葱炒二十分钟，炒到金黄。加入扁豆和水，煮半小时。番茄和醋要等豆子变软以后再放，否则豆子很难煮烂。最后加盐调味。
  sweater: 羊毛衫请用冷水和专用洗涤剂手洗。热水和用力揉搓会导致缩水。洗后不要拧干，用毛巾吸去水分，平铺在阴凉处晾干。请勿悬挂或使用烘干机。
ja:
  hotel: フロントは午後十時に閉まります。到着が遅れる場合は、前日までにご連絡ください。玄関の暗証番号をお送りします。鍵は入口横の保管箱にあります。ご連絡がない場合、予約は取り消しとなり、返金はできません。
  water: 配管交換のため、水曜日の午前九時から午後五時まで全館で断水します。事前に水をため、断水中は洗濯機を使わないでください。復旧後は水が濁ることがありますので、数分間流してからお使いください。
  seller: ご注文の青い電気スタンドは在庫切れで、入荷は三週間後の予定です。白でしたら一割引きですぐに発送できます。全額返金も可能です。五日以内にお返事がない場合、注文は自動的に取り消されます。
  museum: 月曜日は休館です。週末は事前のオンライン予約が必要で、午前中は比較的すいています。十二歳未満は無料ですが、大人の同伴が必要です。大きな荷物はお預けください。ベビーカーは持ち込めます。
  soup: 玉ねぎを弱火で二十分、きつね色になるまで炒めます。レンズ豆と水を加えて三十分煮ます。トマトと酢は豆が柔らかくなってから入れてください。先に入れると豆が硬いままになります。最後に塩で味を調えます。
  sweater: ウールのセーターは冷水と専用洗剤で手洗いしてください。お湯やもみ洗いは縮みの原因になります。絞らずにタオルで水気を取り、日陰で平干しします。つり干しや乾燥機は避けてください。
nl:
  hotel: De receptie sluit om tien uur 's avonds. Komt u later aan, laat het ons dan een dag van tevoren weten. Wij sturen u de code van de voordeur. De sleutel ligt in het kluisje bij de ingang. Zonder bericht vervalt de reservering en krijgt u geen geld terug.
  water: Woensdag is er van negen tot vijf uur geen water in het gebouw, omdat de leidingen worden vervangen. Zet vooraf water klaar en gebruik de wasmachine niet. Daarna kan het water troebel zijn. Laat de kraan dan een paar minuten lopen.
  seller: De blauwe lamp die u hebt besteld is pas over drie weken weer op voorraad. Wij kunnen meteen een witte sturen met tien procent korting, of het hele bedrag terugbetalen. Als wij binnen vijf dagen niets horen, wordt de bestelling geannuleerd.
  museum: Op maandag zijn wij gesloten. In het weekend moet u vooraf online reserveren, en 's ochtends is het rustiger. Kinderen onder de twaalf mogen gratis naar binnen met een volwassene. Grote tassen moeten in een kluisje, maar kinderwagens mogen mee.
  soup: Bak de uien twintig minuten op laag vuur tot ze goudbruin zijn. Voeg de linzen en het water toe en laat alles een half uur koken. Doe de tomaten en de azijn er pas bij als de linzen zacht zijn, anders blijven ze hard. Breng op smaak met zout.
  sweater: Was een wollen trui met de hand in koud water met wolwasmiddel. Door warm water en wrijven krimpt de wol. Wring de trui niet uit, maar rol hem in een handdoek en laat hem plat drogen in de schaduw. Hang hem niet op en gebruik geen droger.
pt:
  hotel: A recepção fecha às dez da noite. Se for chegar mais tarde, avise com um dia de antecedência e enviaremos a senha da porta. A chave fica no cofre ao lado da entrada. Sem aviso, a reserva será cancelada e não haverá reembolso.
  water: Na quarta-feira, o prédio ficará sem água das nove às cinco para a troca dos canos. Guarde água com antecedência e não use a máquina de lavar. Depois, a água poderá sair turva. Deixe a torneira aberta por alguns minutos antes de usar.
  seller: A luminária azul que você encomendou está esgotada e só chega daqui a três semanas. Podemos enviar agora uma branca com dez por cento de desconto ou devolver todo o valor. Se não houver resposta em cinco dias, o pedido será cancelado.
  museum: Fechamos às segundas-feiras. Nos fins de semana é preciso reservar pela internet, e as manhãs são mais tranquilas. Crianças com menos de doze anos não pagam, mas devem vir com um adulto. Bolsas grandes ficam no guarda-volumes. Carrinhos de bebê podem entrar.
  soup: Refogue as cebolas em fogo baixo por vinte minutos, até dourarem. Junte as lentilhas e a água e cozinhe por meia hora. Só acrescente o tomate e o vinagre quando as lentilhas estiverem macias, senão elas ficam duras. No fim, tempere com sal.
  sweater: Lave a blusa de lã à mão, com água fria e sabão próprio. Água quente e atrito fazem a lã encolher. Não torça. Tire o excesso de água com uma toalha e deixe secar na horizontal, à sombra. Não pendure nem use a secadora.
ru:
  hotel: Стойка регистрации закрывается в десять вечера. Если вы приедете позже, предупредите нас за день, и мы пришлём код от двери. Ключ будет в сейфе у входа. Без предупреждения бронь отменяется, а деньги не возвращаются.
  water: В среду с девяти до пяти в доме не будет воды из-за замены труб. Сделайте запас заранее и не включайте стиральную машину. После работ вода может быть мутной. Дайте ей стечь несколько минут.
  seller: Синей лампы, которую вы заказали, нет в наличии, она поступит через три недели. Мы можем сразу отправить белую со скидкой десять процентов или вернуть всю сумму. Если ответа не будет пять дней, заказ отменится.
  museum: По понедельникам музей закрыт. В выходные нужна запись на сайте, утром посетителей меньше. Дети до двенадцати лет проходят бесплатно, но только со взрослыми. Большие сумки нужно сдать. С коляской вход разрешён.
  soup: Обжаривайте лук на слабом огне двадцать минут. Добавьте чечевицу и воду и варите полчаса. Помидоры и уксус кладите, только когда чечевица станет мягкой, иначе она останется жёсткой. В конце посолите.
  sweater: Стирайте шерстяной свитер вручную в холодной воде средством для шерсти. От горячей воды и трения он садится. Не выжимайте его, а промокните полотенцем и разложите в тени. Не вешайте и не сушите в машине.
it:
  hotel: La reception chiude alle dieci di sera. Se arrivate più tardi, avvisateci il giorno prima e vi manderemo il codice del portone. La chiave è nella cassetta accanto all'ingresso. Senza preavviso la prenotazione viene annullata e non è previsto alcun rimborso.
  water: Mercoledì dalle nove alle cinque mancherà l'acqua in tutto il palazzo per la sostituzione dei tubi. Fatene scorta e non usate la lavatrice. Dopo i lavori l'acqua potrebbe essere torbida. Lasciatela scorrere per qualche minuto.
  seller: La lampada blu che ha ordinato è esaurita e tornerà disponibile fra tre settimane. Possiamo spedirne subito una bianca con il dieci per cento di sconto, oppure rimborsare l'intero importo. Senza risposta entro cinque giorni, l'ordine sarà annullato.
  museum: Il lunedì siamo chiusi. Nel fine settimana bisogna prenotare sul sito, e la mattina c'è meno gente. I bambini sotto i dodici anni entrano gratis se accompagnati da un adulto. Le borse grandi vanno lasciate al guardaroba. I passeggini sono ammessi.
  soup: Fate dorare le cipolle a fuoco basso per venti minuti. Unite le lenticchie e l'acqua e cuocete per mezz'ora. Aggiungete i pomodori e l'aceto solo quando le lenticchie sono tenere, altrimenti restano dure. Alla fine regolate di sale.
  sweater: Lavate il maglione a mano, in acqua fredda e con un detersivo per lana. L'acqua calda e lo sfregamento lo fanno restringere. Non strizzatelo. Tamponatelo con un asciugamano e stendetelo in piano all'ombra. Non appendetelo e non usate l'asciugatrice.
uk:
  hotel: Рецепція зачиняється о десятій вечора. Якщо ви приїдете пізніше, попередьте нас за день, і ми надішлемо код від дверей. Ключ буде в сейфі біля входу. Без попередження бронювання скасовується, а гроші не повертаються.
  water: У середу з дев'ятої до п'ятої в будинку не буде води через заміну труб. Зробіть запас заздалегідь і не вмикайте пральну машину. Після робіт вода може бути каламутною. Дайте їй стекти кілька хвилин.
  seller: Синьої лампи, яку ви замовили, немає в наявності, вона надійде за три тижні. Можемо одразу надіслати білу зі знижкою десять відсотків або повернути всю суму. Якщо відповіді не буде п'ять днів, замовлення скасується.
  museum: У понеділок музей зачинено. На вихідні потрібно записатися на сайті, вранці відвідувачів менше. Діти до дванадцяти років проходять безкоштовно, але лише з дорослими. Великі сумки треба здати. З візочком вхід дозволено.
  soup: Смажте цибулю на слабкому вогні двадцять хвилин. Додайте сочевицю й воду та варіть пів години. Помідори й оцет кладіть, лише коли сочевиця стане м'якою, інакше вона залишиться твердою. Наприкінці посоліть.
  sweater: Періть вовняний светр вручну в холодній воді засобом для вовни. Від гарячої води й тертя він збігається. Не викручуйте його, а промокніть рушником і розкладіть у затінку. Не вішайте й не сушіть у машині.
mr:
  hotel: स्वागत कक्ष रात्री दहा वाजता बंद होतो. उशिरा येणार असाल तर एक दिवस आधी कळवा, म्हणजे आम्ही दाराचा कोड पाठवू. न कळवल्यास आरक्षण रद्द होईल आणि पैसे परत मिळणार नाहीत.
  water: पाइप बदलण्यासाठी बुधवारी नऊ ते पाच पाणी बंद राहील. आधीच पाणी भरून ठेवा. नंतर पाणी गढूळ येऊ शकते, म्हणून नळ काही मिनिटे चालू ठेवा.
  seller: तुम्ही मागवलेला निळा दिवा तीन आठवड्यांनी मिळेल. आम्ही पांढरा दिवा दहा टक्के सवलतीत लगेच पाठवू शकतो किंवा पूर्ण पैसे परत करू शकतो. पाच दिवसांत कळवा.
  museum: शनिवारी आणि रविवारी आधी नोंदणी करावी लागते. सकाळी गर्दी कमी असते. बारा वर्षांखालील मुलांना मोठ्यांसोबत मोफत प्रवेश आहे. मोठ्या पिशव्या बाहेर ठेवाव्यात.
  soup: कांदा मंद आचेवर परतून घ्या. मसूर आणि पाणी घालून अर्धा तास शिजवा. डाळ मऊ झाल्यावरच टोमॅटो आणि चिंच घाला, नाहीतर ती शिजत नाही. शेवटी मीठ घाला.
  sweater: लोकरीचा स्वेटर थंड पाण्यात हाताने धुवा. गरम पाण्याने आणि चोळल्याने तो आटतो. तो पिळू नका आणि टांगू नका. सावलीत सपाट पसरून वाळवा.
