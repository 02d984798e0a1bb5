phrases:
  instruction: Bitte antworte mir immer auf Deutsch, auch wenn ich auf Englisch schreibe.
  agreement: Alles klar, ich antworte immer auf Deutsch.
search_results:
  bread: Warum wird Brot im Kühlschrank so schnell hart, und wie bewahre ich es besser auf?
  heat_pump: Bekommt eine Wärmepumpe das Haus auch im tiefsten Winter warm? Wie funktioniert das?
  jet_lag: Warum ist der Jetlag nach Flügen Richtung Osten schlimmer, und was hilft dagegen?
  houseplant: Meine Zimmerpflanze bekommt gelbe Blätter. Woran liegt das, und wie rette ich sie?
  bonds: Warum fallen die Kurse von Anleihen, wenn die Zinsen steigen?
  battery: Schadet es dem Akku, wenn ich mein Handy über Nacht lade? Wie hält er länger?
document:
  lease: Ich ziehe nach acht Monaten wieder aus. Was muss ich tun, und welche Kosten kommen auf mich zu?
  minutes: Ich habe die Besprechung verpasst. Warum hat sich der Plan geändert, und was heißt das für die Teams?
  insurance: Mein Koffer ist seit gestern nicht angekommen. Wie gehe ich vor, um etwas erstattet zu bekommen?
  study: Wie sehr kann man dem Ergebnis dieser Studie trauen, und warum?
  recall: Wir haben unseren Wasserkocher im März gekauft. Was stimmt damit nicht, und was sollen wir tun?
  remote_work: Ich möchte sechs Wochen bei meinen Eltern im Ausland arbeiten. Worauf muss ich achten?
tool_output:
  weather: Ich möchte morgen wandern gehen. Wie plane ich den Tag bei dem Wetter am besten?
  parcel: Warum ist mein Paket noch nicht da? Muss ich selbst etwas unternehmen?
  train: Was ist mit meinem Zug heute Abend los, und wie komme ich nach Hause?
  spending: Warum habe ich diesen Monat so viel mehr ausgegeben, und wo kann ich sparen?
  calendar: Passt am Donnerstag alles zusammen? Wie sollte ich umplanen?
  wifi: Warum ist das Internet bei mir zu Hause so langsam, und was kann ich dagegen tun?
error_message:
  push: Beim Hochladen meiner Änderungen kommt das hier. Erklär mir bitte ohne Befehle, was da los ist.
  bounce: Meine Mail an einen Kunden ist zurückgekommen. Liegt das an mir, und was mache ich jetzt?
  script: Mein Programm bricht beim Zusammenrechnen ab. Erklär mir die Ursache bitte in Worten, ohne Code.
  certificate: Seit heute früh lässt sich keine Seite mehr öffnen. Was ist passiert, und wie behebe ich das?
  deadlock: Unser nächtlicher Lauf scheitert manchmal hieran. Erklär mir bitte ohne Code, wie es dazu kommt.
  payment: Meine Kartenzahlung hat nicht geklappt. Warum nicht, und kann ich es einfach noch einmal versuchen?
language_switch:
  running: Was mache ich, wenn mir nach dem Laufen die Knie ein bisschen wehtun?
  rice: Und was muss ich anders machen, wenn ich Naturreis koche?
  interview: Ich habe eine Lücke von einem Jahr im Lebenslauf. Wie gehe ich am besten damit um?
  cat: Was können wir tun, wenn sie sich die ganze Zeit unter dem Sofa versteckt?
  guitar: Ist es normal, dass die Fingerkuppen wehtun? Was hilft dagegen?
  camping: Warum ist das Zelt morgens von innen nass, und wie lässt sich das vermeiden?
english_terms:
  feedback: Meine Chefin wünscht sich von mir mehr Ownership und Visibility. Was sollte ich im Arbeitsalltag ändern?
  peer_review: Im Gutachten geht es um Data Leakage und eine Ablation Study. Womit sollte ich anfangen, und warum?
  job_ad: Bei „self-starter“ und „fast-paced“ in dieser Anzeige werde ich misstrauisch. Was für ein Arbeitsplatz erwartet mich da wohl?
  headphones: Ich wollte die Kopfhörer wegen des Noise Cancelling kaufen, aber jetzt zögere ich. Was meinst du, wie gut eignen sie sich für einen ganzen Arbeitstag?
  startup: Ein Investor stört sich an unserer Churn Rate und Burn Rate. Worauf sollten wir uns im nächsten halben Jahr konzentrieren?
  code_review: Das hat ein Kollege unter meinen Pull Request geschrieben. Ist die Sorge wegen Technical Debt berechtigt? Wie siehst du das?
neighbour:
  hotel: Das hat mir das Hotel geschickt. Ich komme wohl erst gegen Mitternacht an. Was muss ich tun?
  water: Ich bin am Mittwoch den ganzen Tag zu Hause. Wie sollte ich mich vorbereiten?
  seller: Der Händler hat mir das hier geschrieben. Es sollte ein Geschenk für nächste Woche sein. Was rätst du mir?
  museum: Wir gehen am Samstag mit einem kleinen Kind ins Museum. Worauf müssen wir achten?
  soup: Ich habe bei diesem Rezept alles auf einmal in den Topf gegeben, und die Linsen blieben hart. Was ist schiefgelaufen?
  sweater: Warum ist mein Pullover eingelaufen, und wie wasche ich ihn beim nächsten Mal richtig?
