"""A model-written list of common given names, without well-known product or country names."""

_NAMES = """
aaron abdul abigail adam aditya adrian ahmad ahmed aisha akira alan albert alberto alejandro
alessandro alex alexander alexandra ali alice alicia alison amanda amir amit amy ana anders andre
andrea andreas andrew andy angela anil anita anja ann anna anne anthony antonio arjun arthur ashley
barbara ben benjamin beth betty bill bob brad brenda brian bruce bruno camille carl carla carlos
carmen carol caroline catherine charles charlie chen cheryl chloe chris christian christina
christine christopher cindy claire clara claudia colin craig cynthia dan dana daniel daniela
danielle dave david deborah deepak denise dennis derek diana diane diego dmitri donald donna doug
dylan ed eduardo edward elena elizabeth ellen emeka emily emma eric erik erin ethan eva fatima felix
fernando fiona francesca francisco frank fred gabriel gary george giovanni giulia giuseppe grace
graham greg hannah hans harry hassan heather helen henry hiroshi hugo ian ibrahim igor ines ingrid
irina isabel isabella ivan jack jacob jake james jamie jan jane janet jason javier jean jeff jen
jennifer jenny jeremy jerry jess jessica jill jim jo joan joanna joe joel johan john jon jonas
jonathan jorge jose joseph josh joshua juan judy julian julie justin karen karl kate katherine kathy
katie keith kelly ken kenji kevin kim klaus kofi kumar kyle larry lars laura lauren lee leila lena
leo li liam linda lisa liz louis louise luca lucas lucy luis luke manuel marc marco marcus margaret
maria marie mario mark marta martha martin mary matt matthew megan mehmet mei melissa mia michael
michelle miguel mike mohamed mohammed monica muhammad nadia nancy natalia natalie nathan neha neil
nicholas nick nicolas nicole nina noah olga oliver olivia omar oscar pablo pam paolo pat patricia
patrick paul paula pedro pete peter phil philip pierre piotr pooja priya rachel rahul raj rajesh
ravi ray rebecca ricardo richard rick rita rob robert roberto robin roger ron rosa roy ruth ryan
sally sam samantha samuel sandra sanjay sara sarah scott sean sebastian sergei sergio sharon simon
sofia sophia sophie stefan stephanie stephen steve steven stuart sue sunil susan sven tanya teresa
terry thomas tim timothy tina todd tom tomas tony tracy tyler vanessa victor vijay vikram vincent
wei wendy will william yuki yusuf zoe
"""
GIVEN_NAMES = frozenset(_NAMES.split())
