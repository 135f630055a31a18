"""200 facts, each with a request that needs it. Model-labelled; the search was not tuned on them."""

WRITTEN = """\
My business year starts on 1 April. | which quarter of the business year is 12 May in?
I am allergic to peanuts. | suggest a snack that is safe with my allergy
The staging database is on port 5433. | connect to the staging db
Use pnpm, not npm, to install packages. | install the lodash package
My daughter Mira was born on 3 June 2019. | how old is Mira?
The office wifi is called Heron-5G. | which wifi do guests use?
Invoices are numbered INV-year-0001. | what number does this year's first invoice get?
My car is a 2018 Skoda Octavia. | what tyres does my car take?
Rent is 1,240 euros a month. | what do I pay in rent each year?
Releases are cut on the second Tuesday. | when is the next release?
My dentist is Dr Okafor, on 555-0142. | I have a toothache, who do I call?
Backups go to /mnt/cold/nightly. | where is last night's backup?
VAT on our books is 7 percent. | add VAT to 200
I take 50 mcg of levothyroxine each morning. | what is my levothyroxine dose?
The cat is called Pilchard. | write a label for my cat's carrier
Standup is at 09:20 Lisbon time. | when is standup in New York?
My passport expires in November 2029. | do I need to renew my passport before a trip in 2028?
We deploy with Ansible from the ops repository. | how do I deploy?
The boiler was last serviced in October 2026. | is the boiler due a service?
My shoe size is 43. | order running shoes for me
Commit messages start with the ticket number. | write a commit message for this fix
The spare key is with the neighbour at number 9. | I am locked out, where is a key?
I am vegetarian. | plan three dinners for me
Mileage is reimbursed at 0.30 euros a kilometre. | what can I claim for 140 kilometres?
Our wedding anniversary is 17 September. | how many days until our anniversary?
The thesis is due on 30 August. | how many weeks have I left for the thesis?
Logs are kept for 45 days. | are January's logs still there?
My bike's frame number is WTU194C0821K. | fill in a theft report for my bike
The recycling is collected on Thursdays. | which day do the bins go out for recycling?
Photos are sorted into folders by year and month. | sort these photos
My mortgage rate is fixed at 3.1 percent until 2031. | work out my mortgage interest
The printer on the second floor takes A3. | where can I print a poster?
I have 28 days of annual leave. | how much holiday do I have a year?
Our main competitor is Brightloom. | compare our prices with the competition
The API allows 600 calls a minute. | how fast may the crawler hit the API?
My blood group is O negative. | who can I give blood to?
Slides use the font Inter. | which font for the slide deck?
The greenhouse is watered at 06:00. | when does watering start in the greenhouse?
My tax number is 41/815/08150. | put my tax number on the letter
Piano lessons cost 35 euros each. | what do twelve piano lessons come to?
The warehouse closes at 16:30 on Fridays. | can a lorry reach the warehouse by five on Friday?
I use zsh with vi key bindings. | add an alias to my shell
My mother lives in Gdansk. | what is the weather at my mother's?
Test coverage must stay above 85 percent. | is 83 enough coverage?
The gym membership renews every March. | when can I cancel the gym?
Refunds above 500 euros need Dana's approval. | can I refund 640 euros?
My aquarium holds 180 litres. | how much conditioner for the aquarium?
The book club meets on the last Sunday. | when is the next book club?
We support Python 3.11 and later. | may I use a feature of Python 3.12?
My marathon best is 3:42. | what pace would beat my marathon time?
The solar panels peak at 6.4 kW. | estimate our solar yield in June
I prefer aisle seats. | book a seat on the flight
The domain is registered with Gandi. | where do I renew the domain?
Sourdough gets 78 percent hydration. | how much water for a sourdough loaf with 500 g of flour?
The newsletter goes out to 4,200 subscribers. | what would the newsletter cost at 0.2 cents a mail?
Overtime is paid at one and a half times. | what do six hours of overtime earn?
My glasses are minus 2.25 in both eyes. | what is the prescription for my glasses?
The lab freezer must stay below minus 70. | is minus 65 all right for the freezer?
The accountant wants receipts as PDF. | prepare these receipts
I bank with Triodos. | which bank is my account at?
Mein Stromzähler hat die Nummer 88214. | Wie lautet die Nummer vom Stromzähler?
Die Kita schließt um 16 Uhr. | Wann muss ich in der Kita sein?
Der Winterdienst kostet 90 Euro im Monat. | Was kosten fünf Monate Winterdienst?
Meine Schwester wohnt in Graz. | Wie weit ist es zu meiner Schwester?
Mon train part de Lyon Part-Dieu à 7 h 04. | à quelle heure est mon train ?
La cave contient 120 bouteilles. | combien de bouteilles ai-je ?
Les factures sont payables à trente jours. | quand cette facture est-elle due ?
Je suis intolérante au lactose. | une recette sans risque pour mon intolérance ?
Mi hijo entrena los martes y los jueves. | ¿qué días tiene entrenamiento mi hijo?
El alquiler del local sube cada enero. | ¿cuándo suben el alquiler?
La contraseña del garaje la tiene Pilar. | ¿cómo entro al garaje?
Il commercialista si chiama Ferri. | scrivi una mail al commercialista
A reunião de condomínio é em março. | quando são as reuniões do condomínio?
Моя квартира имеет площадь 54 метра. | сколько ламината нужно для квартиры?
Отчёт сдаётся пятого числа. | когда срок отчёта?
Собаку зовут Бим. | как имя моей собаки?
会議室の予約は総務部に頼む | 会議室を取りたい
私の誕生日は二月九日です | 誕生日まであと何日?
我的车牌号是沪A12345 | 帮我填写车牌
公司的报销截止日是每月二十五号 | 什么时候之前要报销?"""

# Many facts of one form, which only a name tells apart.
FORMS = """\
{} is billed at {n} euros an hour. | what does a day of work for {} cost?
{} pays within {n} days. | when is the payment from {} due?
Our contact at {} is on extension {n}. | who do I ring at {}?
{} gets a discount of {n} percent. | quote 900 euros to {}, with their discount
The contract with {} ends in week {n}. | when should we renegotiate with {}?
{} has {n} licences. | how many seats has {} bought?
Parcels for {} go to dock {n}. | address a parcel to {}
The server of {} is in rack {n}. | where is the machine that hosts {}?
{} wants reports by day {n} of the month. | when is the report for {} due?
{} has a credit limit of {n} thousand. | may {} order for 30,000 on credit?
{} is {n} km from the office. | how far is the drive to {}?
{} has been a client for {n} months. | since when do we work for {}?"""
CLIENTS = (
    "Norvik",
    "Alder & Finch",
    "Kestrel",
    "Okami",
    "Brandt",
    "Lumio",
    "Tessera",
    "Vantor",
    "Quill",
    "Halden",
)

SINGLE = [tuple(line.split(" | ")) for line in WRITTEN.splitlines()]
ALIKE = [
    tuple(text.format(client, n=7 + (3 * row + column) % 20) for text in form.split(" | "))
    for row, form in enumerate(FORMS.splitlines())
    for column, client in enumerate(CLIENTS)
]
